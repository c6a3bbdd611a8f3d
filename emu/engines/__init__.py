"""Each engine as its caller sees it: a Plan goes in, and a Recording comes out."""
