"""The report's figures, under their headings.

To add some, write a function that takes the one or two runs' `Study` and yields a `Plate` for each
figure, and list it here. `style.py` has the axes, colours and legends, and `study.result` has the
summary and the tables. Saving, the PDFs and the page follow. A heading with no figure is left out.
"""

from collections.abc import Callable, Iterable, Sequence

from skyshoal_viewer.report.flow_figures import flow_plates
from skyshoal_viewer.report.network_figures import network_plates
from skyshoal_viewer.report.study import Study
from skyshoal_viewer.report.style import Plate
from skyshoal_viewer.report.vehicle_figures import series_plates, vehicle_plates
from skyshoal_viewer.report.world_figures import detection_plates, encounter_plates

SECTIONS: dict[str, Callable[[Sequence[Study]], Iterable[Plate]]] = {
    "Vehicles": vehicle_plates,
    "Networks": network_plates,
    "Flows and routing": flow_plates,
    "Encounters": encounter_plates,
    "Targets and detections": detection_plates,
    "Recorded series": series_plates,
}
