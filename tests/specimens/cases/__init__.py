"""Case sets. Ids are the set's name and a number from 1."""

import json

# A right output for every case by id, the cases that carry no reference included.
RIGHT = {}


def case_set(name, rows, *, ask="", form="{}", omit=()):
    """Build cases from rows of (question, target) or (question, target, other columns).

    The reference is `form` filled with the target, below the row's `working` if it has any.
    """
    cases = []
    for position, (question, target, *rest) in enumerate(rows, 1):
        columns = dict(*rest)
        answer = target if isinstance(target, str) else json.dumps(target)
        reference = f"{columns.pop('working', '')}\n{form.replace('{}', answer)}".strip()
        case = {
            "id": f"{name}-{position}",
            "prompt": f"{question} {ask}".strip(),
            "target": target,
            "reference": reference,
            **columns,
        }
        RIGHT[case["id"]] = reference
        cases.append({key: value for key, value in case.items() if key not in omit})
    return cases
