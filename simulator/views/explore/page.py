"""The page that Solara serves: SolaraViz's controls, the sliders, and the figures."""

import asyncio
from typing import Any

import solara
import solara.lab
from mesa.visualization import SolaraViz
from mesa.visualization.utils import update_counter

from simulator.errors import InputError
from simulator.scenario.scenario import Scenario
from simulator.views.explore.figures import live_figures
from simulator.views.explore.live import LiveModel
from simulator.views.explore.sliders import Slider, Sliders

served: list[Sliders] = []  # Solara finds Page by name, so `serve` leaves its argument here
_PAUSE_SECONDS = 0.15  # a slider in motion reports every stop that it passes
_PLAY_MILLISECONDS = 21
_STYLE = """
.v-navigation-drawer { min-width: 0 !important; width: min(350px, 88vw) !important }
.v-navigation-drawer .v-card { margin: 0 0 8px !important }
.v-navigation-drawer .v-card__title, .v-navigation-drawer .v-messages { display: none }
.v-navigation-drawer .v-card__text { padding: 8px 12px }
.v-navigation-drawer .v-card__text > div { row-gap: 2px !important }
.v-navigation-drawer .v-card:not(:has(input, span)) { display: none }
.v-navigation-drawer .v-input__slot { margin: 0 }
.v-navigation-drawer .v-input--checkbox { display: none }  /* threads only drop frames here */
.v-navigation-drawer .v-label { font-size: 14px }
main .d-flex { row-gap: 0 !important }
.setting .v-input__slot { display: block }
.setting .v-slider { min-height: 22px }
.figures { display: grid; gap: 8px 24px; max-width: 1300px;
  grid-template-columns: repeat(auto-fit, minmax(min(max(340px, 45%), 100%), 1fr)) }
.figures img { display: block; width: 100% }
.figures figcaption, .note { font-size: 13px; line-height: 1.35; overflow-wrap: anywhere }
"""


@solara.component
def Page() -> None:
    """One visitor's explorer. Moving a slider starts again from step 0."""
    sliders = served[-1]
    values, problem = solara.use_reactive(sliders.start), solara.use_reactive("")
    chosen = solara.use_memo(lambda: [sliders.scenario(sliders.start)], [])
    model_class = solara.use_memo(lambda: _resettable(chosen), [])
    model = solara.use_memo(lambda: solara.reactive(model_class()), [])
    applied = solara.use_ref(sliders.start)

    async def restart() -> None:
        if (wanted := values.value) == applied.current:
            return problem.set("")
        await asyncio.sleep(_PAUSE_SECONDS)  # in which a newer value cancels this task
        try:
            chosen[0] = sliders.scenario(wanted)
        except InputError as error:
            return problem.set(f"These settings cannot be played: {error.cause}.")
        applied.current = wanted
        problem.set("")
        return model.set(model_class())

    solara.lab.use_task(restart, dependencies=[values.value], prefer_threaded=False)
    name = model.value.source.name
    solara.Style(_STYLE)
    solara.Title(name)
    SolaraViz(model, name=name, play_interval=_PLAY_MILLISECONDS)
    with solara.Sidebar(), solara.Card():
        for slider in sliders.sliders:
            _Slider(slider, values)
        if not problem.value:
            _Save(model.value.source)
    if problem.value:
        solara.Error(children=[solara.Text(problem.value)])
    endowment = sliders.supplied_endowment(applied.current)
    supplied = [f"With δ < 1 the endowment matters. It is {endowment:g} here."] if endowment else []
    if notes := sliders.notes + supplied:
        solara.Text(" ".join(notes), classes=["note"])
    _Figures(model)


def _resettable(chosen: list[Scenario]) -> type[Any]:
    """SolaraViz's Reset calls the model's class, which must therefore know the present settings."""

    class Explored(LiveModel):
        def __init__(self) -> None:
            super().__init__(chosen[0])

    return Explored


@solara.component
def _Slider(slider: Slider, values: Any) -> None:
    value = values.value[slider.key]
    solara.v.Slider(
        label=slider.label(value),
        v_model=slider.stops.index(value),
        on_v_model=lambda stop: values.set(values.value | {slider.key: slider.stops[stop]}),
        min=0,
        max=len(slider.stops) - 1,
        dense=True,
        hide_details=True,
        class_="setting",
    )


@solara.component
def _Save(scenario: Scenario) -> None:
    text = solara.use_memo(scenario.to_yaml, [id(scenario)])
    solara.FileDownload(text, "explored.yaml", "Save as a scenario", mime_type="application/yaml")


@solara.component
def _Figures(model: Any) -> None:
    update_counter.get()  # which SolaraViz raises after each step
    with solara.Div(classes=["figures"]):
        for figure in live_figures(model.value):
            with solara.v.Html(tag="figure"):
                if figure.image:
                    solara.v.Html(tag="img", attributes={"src": figure.image, "alt": figure.name})
                solara.v.Html(tag="figcaption", children=[figure.caption])
