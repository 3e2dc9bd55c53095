"""The names in a workspace's folder."""

DATABASE_FILE, TEAM_FILE = "workspace.sqlite3", "team.json"
IMAGES_FOLDER, MODELS_FOLDER, BACKUPS_FOLDER = "images", "models", "backups"
PACS_FILE, TRAINING_FILE = "pacs.json", "training.toml"
SETTINGS_FILES = (PACS_FILE, TRAINING_FILE)
OWN_NAMES = (
    *(DATABASE_FILE + suffix for suffix in ("", "-wal", "-shm")),
    *(TEAM_FILE, IMAGES_FOLDER, MODELS_FOLDER, BACKUPS_FOLDER, *SETTINGS_FILES, "layout.ini", "demo"),
)
