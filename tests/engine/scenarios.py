"""Every engine scenario by name. See `driver` for what a host must provide to run them."""

from tests.engine.scenario_sets import data, errors, flow, loops, waits

SCENARIOS = {
    name.removeprefix("scenario_"): function
    for module in (flow, data, loops, errors, waits)
    for name, function in vars(module).items()
    if name.startswith("scenario_")
}
