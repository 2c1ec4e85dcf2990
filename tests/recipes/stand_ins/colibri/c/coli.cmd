@py -3 "%~dp0coli" %*
