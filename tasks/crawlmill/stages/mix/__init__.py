"""Topic shares and quality upsampling."""
