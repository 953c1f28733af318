"""Text -> typed model -> variants. Nothing here knows a compiler or ninja."""
