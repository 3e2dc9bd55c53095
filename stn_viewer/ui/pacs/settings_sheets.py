"""The dialogs that set up the PACS and the RIS."""

from collections.abc import Callable, Mapping
from typing import Generic

from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QWidget
from shiboken6 import isValid

from engine.errors import UserError
from stn_viewer.reporting.ris.settings import RisSettings
from stn_viewer.studies.pacs.settings import PacsSettings, Settings, checked
from stn_viewer.ui.kit.dialogs import Sheet
from stn_viewer.ui.kit.widgets import button, label, sentence
from stn_viewer.workflow.pacs_link import Failed, PacsLink

# Each setting's title, and its hint. One with no hint is a switch.
Rows = Mapping[str, tuple[str, str | None]]

_TLS: Rows = {
    "tls": ("Use TLS", None),
    "trusted_certificate": ("Trusted certificate file", "blank uses the system's"),
    "our_certificate": ("Our certificate file", "if the server asks for one"),
    "our_key": ("Our key file", "if it is not in the certificate's file"),
}
_SENDING: Rows = {
    "send_on_signing": ("Send each report when it is signed", None),
    "send_pdf": ("Send the PDF too", None),
}
_PACS: Rows = {
    "host": ("Host", ""),
    "port": ("Port", "often 104 or 11112"),
    "their_title": ("The PACS's AE title", ""),
    "our_title": ("This app's AE title", "STNVIEWER"),
    "move_port": ("Port here, for C-MOVE", "blank uses C-GET, and opens no port"),
    "move_from": ("Other hosts that it sends from", "only for C-MOVE from a cluster"),
    "url": ("Or a DICOMweb URL", "https://…, in place of all the above"),
    "user": ("DICOMweb user", ""),
    "password": ("DICOMweb password", ""),
    **_TLS,
    "our_certificate": ("Our certificate file", "if it asks for one, and always for C-MOVE"),
    "thyroid_words": ("Your names for a thyroid scan", "if its description says neither thyroid nor neck"),
    **_SENDING,
}
_RIS: Rows = {
    "host": ("Host", ""),
    "port": ("Port", "often 2575"),
    "our_application": ("Sending application", "STNVIEWER"),
    "our_facility": ("Sending facility", ""),
    "their_application": ("Receiving application", ""),
    "their_facility": ("Receiving facility", ""),
    **_TLS,
    **_SENDING,
}


class ServerSheet(Sheet):
    """A sheet with a line for what the server said."""

    def __init__(self, parent: QWidget, title: str, *body: QWidget, action: str, run: Callable[[], bool]) -> None:
        self.outcome = label(wrap=True)
        super().__init__(parent, title, *body, self.outcome, action=action, run=run)

    def say(self, text: str) -> None:
        if isValid(self):  # an answer may come after the dialog has closed
            self.outcome.setText(text if text.endswith("…") else sentence(text))


class SettingsSheet(ServerSheet, Generic[Settings]):
    def __init__(
        self,
        parent: QWidget,
        server: str,
        rows: Rows,
        kind: type[Settings],
        saved: Settings | None,
        save: Callable[[Settings | None], None],
        test: Callable[[Settings, Callable[[None], object], Failed], None],
    ) -> None:
        values = (
            saved.model_dump() if saved else {name: each.default is True for name, each in kind.model_fields.items()}
        )
        self.texts, self.switches = dict[str, QLineEdit](), dict[str, QCheckBox]()
        form = QFormLayout(body := QWidget())
        form.setHorizontalSpacing(16)
        form.setVerticalSpacing(4)
        for name, (title, hint) in rows.items():
            if hint is None:
                self.switches[name] = switch = QCheckBox(title)
                switch.setChecked(bool(values[name]))
                form.addRow(switch)
            else:
                self.texts[name] = field = QLineEdit(str(values[name] or ""), placeholderText=hint)
                form.addRow(label(title), field)
        if password := self.texts.get("password"):
            password.setEchoMode(QLineEdit.EchoMode.Password)
        super().__init__(parent, f"{server} settings", body, action="Save", run=self._save_entered)
        self._server, self._kind, self._save, self._test = server, kind, save, test
        self.test = button("Test the connection", self._test_entered)
        self.buttons.insertWidget(0, self.test)
        self.buttons.insertWidget(1, button("Turn off", lambda: self.accept() if self._saved(None) else None))
        self.resize(600, self.sizeHint().height())

    def _entered(self) -> Settings | None:
        texts = {name: field.text() for name, field in self.texts.items() if field.text().strip()}
        try:
            return checked(self._kind, {**texts, **{name: each.isChecked() for name, each in self.switches.items()}})
        except UserError as error:
            self.say(str(error))
            return None

    def _save_entered(self) -> bool:
        return (settings := self._entered()) is not None and self._saved(settings)

    def _saved(self, settings: Settings | None) -> bool:
        try:
            self._save(settings)
        except UserError as error:
            self.say(str(error))
            return False
        return True

    def _test_entered(self) -> None:
        if settings := self._entered():
            self.say("Testing…")
            self._test(settings, lambda _: self.say(f"the {self._server} answered"), self.say)


def pacs_sheet(link: PacsLink, parent: QWidget) -> Sheet:
    return SettingsSheet(parent, "PACS", _PACS, PacsSettings, link.settings, link.set_up, link.test)


def ris_sheet(link: PacsLink, parent: QWidget) -> Sheet:
    return SettingsSheet(parent, "RIS", _RIS, RisSettings, link.ris_settings, link.set_up_ris, link.test_ris)
