"""A ROS 2 node: event packets in on `events`, their reconstruction out on `image`.

python examples/ros2_node.py --ros-args -r events:=/event_camera/events -p fps:=30.0
"""

import rclpy
from event_camera_msgs.msg import EventPacket
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from e2vid.reconstruction.ros import PacketImager


class E2vid(Node):
    def __init__(self) -> None:
        super().__init__("e2vid")
        self.imager = PacketImager(
            model=self.declare_parameter("model", "default").value,
            fps=self.declare_parameter("fps", 30.0).value,
            tone=self.declare_parameter("tone", "auto").value,
            warn=lambda text: self.get_logger().warning(text, throttle_duration_sec=5),
        )
        # The queue bounds the delay: when it is full, ROS drops the oldest packet.
        depth = self.declare_parameter("queue", 100).value
        latest = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.images = self.create_publisher(Image, "image", 1)
        self.create_subscription(EventPacket, "events", self.on_packet, latest)

    def on_packet(self, packet: EventPacket) -> None:
        if fields := self.imager.push(packet):
            self.images.publish(Image(**fields))


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(E2vid())
