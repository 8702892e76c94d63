"""Where the methods are published."""

RALPH = (
    "Ralph LD et al. 2006. Assessment of the validity of a population pharmacokinetic model for epirubicin. "
    "Br J Clin Pharmacol 62:47-55."
)
SHEINER_BEAL = (
    "Sheiner LB, Beal SL 1981. Some suggestions for measuring predictive performance. "
    "J Pharmacokinet Biopharm 9:503-512."
)
