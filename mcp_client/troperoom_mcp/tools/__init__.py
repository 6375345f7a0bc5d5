"""The tools, in one module for each subject. `catalogue` lists them. Their imports must load quickly."""
