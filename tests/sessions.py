"""A user who works through the sessions, with no Qt."""

from support import altered_dicom

from engine.imaging.geometry import Box, Plane
from engine.tirads import Feature, Location
from stn_viewer.reading.finding import FindingView
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.history_editor import HistoryEditor
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.reading.sessions.reading import Place, ReadingSession
from stn_viewer.reporting.session import ReportSession
from stn_viewer.studies.intake import Intake
from stn_viewer.tasks import QueueLoop
from stn_viewer.workstation import Workstation

TR3 = ("solid", "isoechoic", "wider_than_tall", "smooth", "none")
TR4 = ("solid", "hypoechoic", "wider_than_tall", "smooth", "none")
TR5 = ("solid", "hypoechoic", "wider_than_tall", "smooth", "punctate")


def visit_on(day, source, folder, **elements):
    """A copy of an image as its patient's study of that day, such as "20250110"."""
    return altered_dicom(source, folder / f"{day}.dcm", StudyDate=day, StudyInstanceUID=f"1.2.3.{day}", **elements)


class User:
    def __init__(self, workspace):
        self.workspace, self.loop, self.problems = workspace, QueueLoop(), []
        self.station = Workstation(workspace.home, lambda: workspace, self.loop)
        self.session = ReadingSession(self.station)
        self.editor, self.measurer = Editor(self.session), Measurer(self.session)
        self.history, self.reporting, self.reason = HistoryEditor(self.session), ReportSession(self.session), ""
        self.session.problem.connect(lambda text: self.problems.append(text))
        self.station.start(lambda _: None, self.problems.append)
        self.settle()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.station.close()

    @property
    def study(self):
        return self.session.study

    @property
    def plan(self):
        return self.session.nodule.plan

    def settle(self):
        for _ in range(3):  # one job's end may start another
            done = []
            self.station.worker.run(bool, done.append, done.append)
            self.loop.run_until(done.__len__)

    def open(self, what, **options):
        """Some image files as one nodule's views, or a study by its id."""
        if isinstance(what, int):
            self.session.open_study(what, **options)
        else:
            self.session.open_with(lambda: Place(*Intake(self.workspace).views(what)))
        self.settle()
        return self.study

    def read_nodule(self, answers=TR4, sizes="12 x 8 x 14", location=Location.RIGHT):
        for feature, value in zip(Feature, answers, strict=True):
            self.editor.answer(feature, value)
        self.editor.set_location(location)
        self.measurer.type_sizes(sizes)

    def box(self, box=Box(150, 120, 270, 200), plane=Plane.TRANSVERSE):  # noqa: B008
        self.measurer.set_box(plane, FindingView(*self.session.finding.views[plane].source, box))

    def answer(self, starting):
        self.session.answer(next(each for each in self.session.question.options if each.text.startswith(starting)))

    def sign(self):
        """Whether it was signed. No doubt is confirmed."""
        review = self.reporting.review()
        signed = bool(review and self.reporting.sign(review, reason=self.reason))
        self.settle()
        return signed

    def amend(self, reason="On review."):
        self.reason = reason
        self.reporting.amend()


def read_study(workspace, paths, *, sign=False):
    """A study with one TR4 nodule."""
    with User(workspace) as user:
        user.open(paths)
        user.read_nodule()
        assert not sign or user.sign(), user.problems
        return user.study
