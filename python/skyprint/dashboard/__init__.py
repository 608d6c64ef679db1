"""What one station or many are hearing: as a web page, as metrics and in a terminal."""
