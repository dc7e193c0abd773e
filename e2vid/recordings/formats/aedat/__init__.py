"""The files of iniVation's cameras, from jAER, cAER and DV."""
