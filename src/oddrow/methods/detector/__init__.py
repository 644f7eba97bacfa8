"""The default detector. `recipe` fits it and `params` scores with it; docs/detector.md explains each part."""
