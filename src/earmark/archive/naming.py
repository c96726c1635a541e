"""Working out afresh which sides bear which name, and which are agents."""

import json
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from earmark.archive.corrections import Statements, load_corrections
from earmark.archive.index import Index
from earmark.archive.links import constraints_of
from earmark.archive.part import Part
from earmark.archive.records import Role
from earmark.archive.side_table import SideTable
from earmark.archive.store import AMONG, Store
from earmark.archive.voices import (
    add_name,
    agents_among,
    all_names,
    checked_name,
    load_penalties,
    logged_name_numbers,
    name_embeddings,
    remove_name,
    save_penalties,
)
from earmark.core.arrays import Ints, Mask
from earmark.core.errors import InputError
from earmark.core.options import Channel
from earmark.core.results import Layout
from earmark.core.words import name_key
from earmark.link.agents import find_agents
from earmark.link.naming import NOBODY, Pins, assign_names, name_penalties
from earmark.link.prior import Prior
from earmark.voice.scorer import ProjectedEmbeddings


def name_speakers(store: Store, table: SideTable, part: Part | None = None) -> None:
    """In the whole archive or, if `table` is that of a `part`, for that part's own sides."""
    agent_of, agents = _logged_agents(table)
    on_channel = _on_agent_channel(store, table)
    if not (agents or all_names(store) or on_channel.any() or table.sides["role"].any()) or not len(table.sides):
        return
    facts = part.facts if part else load_corrections(store)
    sides, embeddings = table.sides, Index(store, table).linked()
    said = Statements.of(facts)
    denied = np.array(sorted(said.denials), int).reshape(-1, 2)
    denied[:, 0] = table.side_rows(denied[:, 0])
    with store.changing():
        known = logged_name_numbers(store, agents)
        # The log does not say who took a call in which the user denied the agent's name.
        logged = np.array([*(number or 0 for number in known.values()), 0])
        agent_of[table.call_of[denied[logged[agent_of[table.call_of[denied[:, 0]]]] == denied[:, 1], 0]]] = -1
        if part:
            by_log = _kept_agents(table, logged[agent_of[table.call_of]], part.own)
        else:
            by_log = _pin_agents(store, table, embeddings, agent_of, known, on_channel)
        by_user = np.zeros(len(sides), int)
        by_user[table.side_rows(np.array(list(said.pins), int))] = [fact.name or 0 for fact in said.pins.values()]
        overruled = np.isin(sides["speaker"], sides["speaker"][by_user > 0])
        table.update(store, {"pin": np.where(overruled, by_user, by_log)})

        numbers, enrolled = _enrolled(store, embeddings, None if part else sides["speaker"][table.linked])
        place_of = np.full(numbers.max() + 1, NOBODY)
        place_of[numbers[1:]] = np.arange(len(numbers) - 1)
        pins = Pins(place_of[by_user], place_of[by_log], np.column_stack([denied[:, 0], place_of[denied[:, 1]]]))
        sizes = part.prior.sizes if part else Prior.from_sizes(np.bincount(sides["speaker"][table.linked])).sizes
        constraints = constraints_of(table, facts)
        name = numbers[assign_names(embeddings, table.linked, enrolled, sides["speaker"], pins, constraints, sizes) + 1]
        if part:  # the other sides' speakers are not whole here. They keep their names, unless one is taken from them
            keys = table.call_of * len(place_of)
            name = np.where(part.own, name, sides["name"] * ~np.isin(keys + sides["name"], (keys + name)[part.own]))
            by_log = by_log * (by_log == logged[agent_of[table.call_of]])
        elsewhere = agents_among(store, np.unique(name).tolist()) if part else []
        table.update(store, {"name": name, "role": _roles(table, name, by_log > 0, on_channel, elsewhere)})


def _enrolled(store: Store, embeddings: ProjectedEmbeddings, speakers: Ints | None) -> tuple[Ints, ProjectedEmbeddings]:
    """The names' numbers, after a 0, and the normalised embeddings of the first of them.

    They are normalised against the `speakers` of `embeddings` or, with None, as they were last time.
    """
    voices = name_embeddings(store)
    enrolled = ProjectedEmbeddings.stacked([embeddings[:0], *voices.values()])
    if speakers is not None and voices:
        save_penalties(store, dict(zip(voices, name_penalties(enrolled, embeddings, speakers).tolist(), strict=True)))
    penalties = load_penalties(store)
    numbers = np.array([0, *voices, *(number for number in all_names(store) if number not in voices)])
    return numbers, enrolled.shifted(-np.array([penalties[number] for number in voices], np.float32))


def _roles(table: SideTable, name: Ints, is_logged: Mask, on_channel: Mask, agents: list[int]) -> Ints:
    """`agents` are names that are known to be agents' from other calls."""
    recorded = table.sides["recorded"]
    is_agent = is_logged | on_channel & ~recorded
    attended = np.isin(table.call_of, table.call_of[is_agent]) & ~recorded
    # A side with an agent's name is an agent in any logged call, such as after a transfer.
    may_be_agent = on_channel | ~np.isin(table.call_of, table.call_of[on_channel])
    is_agent |= attended & np.isin(name, np.append(name[is_agent], np.array(agents, int))) & (name > 0) & may_be_agent
    return np.select([is_agent, attended], [Role.AGENT, Role.CUSTOMER])


def _kept_agents(table: SideTable, logged: Ints, own: Mask) -> Ints:
    """As `_pin_agents`, from the speakers who were found to be agents before. `logged` names each side's agent."""
    pins, keys = table.sides["pin"], table.sides["speaker"] * (logged.max() + 1) + logged
    return np.where(own, logged * np.isin(keys, keys[pins == logged]), pins)


def _on_agent_channel(store: Store, table: SideTable) -> Mask:
    on_channel = np.zeros(len(table.sides), bool)
    if table.settings.agent_channel != Channel.NONE:
        ids = store.column(
            f"""SELECT id FROM calls JOIN sides USING (number) JOIN prints USING (id)
            WHERE layout = ? AND track = ? AND number {AMONG}""",
            *(Layout.STEREO, table.settings.agent_channel == Channel.RIGHT, json.dumps(table.calls["number"].tolist())),
        )
        on_channel[table.side_rows(np.array(ids, int))] = True
    return on_channel


def _logged_agents(table: SideTable) -> tuple[Ints, list[str]]:
    """For each call, the index of its logged agent or -1; and the agents' names."""
    logged, places, names = table.calls["agent"].tolist(), dict[str, int](), list[str]()
    place_of = dict.fromkeys(sorted(set(logged)), -1)
    for agent in place_of:
        with suppress(InputError):
            name = checked_name(agent)
            names += [name] * (name_key(name) not in places)
            place_of[agent] = places.setdefault(name_key(name), len(places))
    return np.fromiter(map(place_of.get, logged), int), names


def _pin_agents(
    store: Store,
    table: SideTable,
    embeddings: ProjectedEmbeddings,
    agent_of: Ints,
    agents: Mapping[str, int | None],
    on_channel: Mask,
) -> Ints:
    """For each side, the number of its name if it is the logged agent, or else 0.

    Names with no such side are removed.
    """
    sides, calls = table.sides[table.linked], table.call_of[table.linked]
    telling = ~sides["recorded"] & ~table.calls["duplicate"][calls]
    # Where the channel says who the agent is, the voice need not. With two voices on it, the voice decides among those.
    on_it = np.bincount(table.call_of, on_channel & ~table.sides["recorded"], len(table.calls))[calls]
    logged = np.where((on_it == 0) | on_channel[table.linked], agent_of[calls], -1)
    found = find_agents(embeddings, sides["speaker"], calls, logged, telling)
    found, pin = np.where((on_it == 1) & ~sides["recorded"], logged, found), np.zeros(len(table.sides), int)
    numbers, voiced = np.zeros(len(agents) + 1, int), set(np.unique(found).tolist())
    for agent, (text, number) in enumerate(agents.items()):
        numbers[agent] = (number or add_name(store, text, from_log=True)) if agent in voiced else 0
    pin[table.linked] = numbers[found]
    query = "SELECT name FROM names WHERE from_log EXCEPT SELECT denied FROM corrections"
    for unused in set(store.column(query)) - set(numbers.tolist()):
        remove_name(store, unused)
    return pin
