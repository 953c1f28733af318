"""The frozen types that the other packages pass around. They read no file and start no process."""
