"""What users and projects write for an agent: rules, commands and skills. All of it is only text."""

from pathlib import Path

from miniagent.agent.own_words.rules import find_rules
from miniagent.agent.own_words.skills import find_skills
from miniagent.text.words import listed

MAX_WARNINGS = 5


def describe_own_words(workspace: Path, *, personal: bool) -> list[str]:
    """What the user is told at the start: whose words the model has, and what was left out."""
    warnings: list[str] = []
    rules = [each.name for each in find_rules(workspace, warnings.append, personal=personal)]
    skills = [each.name for each in find_skills(workspace, warnings.append, personal=personal)]
    if len(warnings) > MAX_WARNINGS:
        warnings[MAX_WARNINGS:] = ["More are left out: `miniagent skills` says why"]
    lines = [f"Rules from {', '.join(rules)}"] if rules else []
    return [*lines, *([f"Skills: {listed(skills, 5)}"] if skills else []), *warnings]
