"""Tests an installation against answers that are known without it, and keeps the evidence."""
