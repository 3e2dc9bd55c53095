"""Reports for the RIS: HL7 v2 messages, their transport, and FHIR."""
