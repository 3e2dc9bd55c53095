"""The names in a workspace's folder."""

from pathlib import Path

from platformdirs import user_data_path

DATABASE_FILE, TEAM_FILE = "workspace.sqlite3", "team.json"
IMAGES_FOLDER, MODELS_FOLDER, BACKUPS_FOLDER = "images", "models", "backups"
PACS_FILE, TRAINING_FILE = "pacs.json", "training.toml"
WINDOW_FILE, QT_SETTINGS_FOLDER = "layout.ini", "qt"
RIS_FILE, RECEIVER_FILE, WORDS_FILE = "ris.json", "receiver.toml", "words.toml"
INCOMING_FOLDER = "incoming"
SETTINGS_FILES = (PACS_FILE, TRAINING_FILE, RIS_FILE, RECEIVER_FILE, WORDS_FILE)
OWN_NAMES = (
    *(DATABASE_FILE + suffix for suffix in ("", "-wal", "-shm")),
    *(TEAM_FILE, IMAGES_FOLDER, MODELS_FOLDER, BACKUPS_FOLDER, *SETTINGS_FILES, WINDOW_FILE),
    *(QT_SETTINGS_FOLDER, INCOMING_FOLDER, "demo"),
)


def default_home() -> Path:
    return user_data_path("stn-viewer", appauthor=False)


def is_workspace(home: Path) -> bool:
    return (home / DATABASE_FILE).exists() or (home / TEAM_FILE).exists()
