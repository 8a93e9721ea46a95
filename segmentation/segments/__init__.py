"""From clusters to segments: the model, profiles, names, evidence, migration and SQL."""
