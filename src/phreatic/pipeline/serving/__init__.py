"""The champions' answers to new data, for the commands and the HTTP server alike. Nothing here trains."""
