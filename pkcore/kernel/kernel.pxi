# The whole kernel, from the bottom up. It is one unit so that the compiler can inline across its parts.

include "lanes.pxi"
include "memory.pxi"
include "matrix.pxi"
include "tape.pxi"

include "exponential.pxi"
include "linear.pxi"
include "steppers.pxi"
include "ode.pxi"

include "system.pxi"
include "dosing.pxi"
include "steady_state.pxi"
include "walk.pxi"
include "engine.pxi"

include "cells.pxi"
include "stencil.pxi"
include "deviance.pxi"
include "information.pxi"
include "mode.pxi"
include "kinks.pxi"
include "individual.pxi"
include "gradient.pxi"
include "subject.pxi"
include "likelihood.pxi"
include "objective.pxi"
include "descent.pxi"
include "sampling.pxi"

include "api.pxi"
