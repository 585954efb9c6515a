"""The report's sections, one per module. `report/build_document.py` defines their order."""
