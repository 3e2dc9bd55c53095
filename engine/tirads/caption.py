"""The sentence that describes a nodule, to the reader and to the text encoder alike."""

from engine.tirads.descriptors import DESCRIPTORS, Feature, Findings, Location


def caption(findings: Findings, location: Location | None = None) -> str:
    """What is not labelled has no clause."""
    clauses = [
        DESCRIPTORS[feature][value].phrase + ("" if feature is Feature.FOCI else f" {feature}")
        for feature, value in findings.known().items()
    ]
    subject = "A thyroid nodule" + (f" in the {location.phrase}" if location else "")
    if not clauses:
        return f"{subject}."
    if len(clauses) > 1:
        clauses[-1] = f"and {clauses[-1]}"
    return f"{subject}, showing {(', ' if len(clauses) > 2 else ' ').join(clauses)}."
