"""The names of the public sets. Their loaders take a while to import."""

NAMED_SETS = (
    *("digits", "mnist", "faces", "har", "pioneer", "mhealth", "pamap2", "dsads"),
    *("har-signals", "wrist", "hapt", "spoken-digits"),
)
