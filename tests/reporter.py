"""A user who writes and signs reports through the sessions, with no Qt."""

from sessions import User

from engine.tirads import Location
from stn_viewer.reading.finding import NODE_LEVEL, Kind, Presence


class Reporter(User):
    def words(self, key="impression"):
        return self.reporting.draft.parts[key].text

    def append(self, key, text):
        assert self.reporting.type_section(key, f"{self.words(key)} {text}".strip())

    def signed(self, reason=""):
        review = self.reporting.review()
        assert review and self.reporting.sign(review, review.to_confirm, reason), self.problems
        self.settle()
        return self.reporting.report

    def follow(self, files, answers, sizes):
        self.open(files)
        for visit in self.study.awaited:
            self.history.mark(visit, Presence.SEEN)
        self.read_nodule(answers, sizes)

    def add_node(self, *features):
        self.editor.add(Kind.NODE)
        self.editor.set_location(Location.LEFT)
        self.editor.answer(NODE_LEVEL, "IV")
        for feature in features:
            self.editor.toggle_node_feature(feature)
        self.measurer.type_sizes("12 x 9 x 16")
