"""Devices, precision, and the processes of a job."""
