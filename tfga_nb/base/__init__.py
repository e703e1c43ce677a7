"""Files, stored formats, the device, fast kernels and the fit loop. Nothing here knows of speech or EEG."""
