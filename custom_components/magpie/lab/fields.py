"""The fields that the lab's actions and commands share."""

from homeassistant.helpers import config_validation as cv
import probatio

from ..engine.lab.caps import MAX_CALLS, MAX_COST
from ..engine.model.validators import number, whole_number

# Of a strategy, a provider, a model, a trader or a sleeve.
NAME = probatio.All(cv.string, probatio.Length(1, 200))
CAP_FIELDS = {
    probatio.Optional("max_cost"): number(0, MAX_COST),
    probatio.Optional("max_calls"): whole_number(0, MAX_CALLS),
}
# An action may only give the estimate, or wait for the result.
MODE_FIELDS = {probatio.Optional("estimate"): cv.boolean, probatio.Optional("wait"): cv.boolean}
