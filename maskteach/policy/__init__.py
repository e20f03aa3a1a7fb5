"""The mask-centred distribution and its SB3 policy."""

from maskteach.policy.choice_policy import ChoicePolicy
from maskteach.policy.policy import TaughtPolicy

TaughtPolicy.for_choices = ChoicePolicy
