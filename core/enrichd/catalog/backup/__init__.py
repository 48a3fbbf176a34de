"""Looks after a catalog from outside it: backup, restore and verification, on either database and store."""

from enrichd.catalog.backup.archive import Manifest
from enrichd.catalog.backup.restoring import Restored, restore, resume
from enrichd.catalog.backup.saving import save
from enrichd.catalog.backup.site import Site
from enrichd.catalog.backup.verifying import Verdict, verify, verify_backup

__all__ = ["Manifest", "Restored", "Site", "Verdict", "restore", "resume", "save", "verify", "verify_backup"]
