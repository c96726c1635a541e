"""Working out afresh which sides bear which name, and which are agents."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from earmark.archive.corrections import Statements, load_corrections
from earmark.archive.index import Index
from earmark.archive.links import constraints_of
from earmark.archive.records import Role
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.archive.voices import add_name, all_names, checked_name, logged_name_numbers, named_voice, remove_name
from earmark.core.arrays import Ints, Mask
from earmark.core.errors import InputError
from earmark.core.options import Channel
from earmark.core.results import Layout
from earmark.core.words import name_key
from earmark.link.agents import find_agents
from earmark.link.naming import NOBODY, Pins, assign_names
from earmark.voice.scorer import ProjectedEmbeddings


def name_speakers(store: Store, table: SideTable) -> None:
    agent_of, agents = _logged_agents(store, table)
    on_channel = _on_agent_channel(store, table)
    if not (agents or all_names(store) or on_channel.any() or table.sides["role"].any()) or not len(table.sides):
        return
    facts, scorer, sides = load_corrections(store), store.scorer(), table.sides
    embeddings, said = Index(store, table).embeddings(table.linked), Statements.of(facts)
    denied = np.array(sorted(said.denials), int).reshape(-1, 2)
    denied[:, 0] = table.side_rows(denied[:, 0])
    with store.changing():
        known = logged_name_numbers(store, agents)
        # The log does not say who took a call in which the user denied the agent's name.
        logged = np.array([*(number or 0 for number in known.values()), 0])[agent_of[table.call_of[denied[:, 0]]]]
        agent_of[table.call_of[denied[logged == denied[:, 1], 0]]] = -1
        by_log, by_user = _pin_agents(store, table, embeddings, agent_of, known, on_channel), np.zeros(len(sides), int)
        by_user[table.side_rows(np.array(list(said.pins), int))] = [fact.name or 0 for fact in said.pins.values()]
        is_agent, overruled = (
            (by_log > 0) | on_channel & ~sides["recorded"],
            np.isin(sides["speaker"], sides["speaker"][by_user > 0]),
        )
        table.update(store, {"pin": np.where(overruled, by_user, by_log)})

        voices = {
            number: named_voice(store, number, text).embedding(scorer) for number, text in all_names(store).items()
        }
        numbers = np.array([0, *sorted(voices, key=lambda number: voices[number] is None)])
        place_of = np.full(numbers.max() + 1, NOBODY)
        place_of[numbers[1:]] = np.arange(len(voices))
        enrolled = ProjectedEmbeddings.stacked(
            [embeddings[:0], *(embedding for embedding in voices.values() if embedding)]
        )
        pins = Pins(place_of[by_user], place_of[by_log], np.column_stack([denied[:, 0], place_of[denied[:, 1]]]))
        places = assign_names(embeddings, table.linked, enrolled, sides["speaker"], pins, constraints_of(table, facts))
        name = numbers[places + 1]

        # A side with an agent's name is an agent in any logged call, such as after a transfer.
        attended = np.isin(table.call_of, table.call_of[is_agent]) & ~sides["recorded"]
        is_agent |= (
            attended
            & np.isin(name, name[is_agent])
            & (name > 0)
            & (on_channel | ~np.isin(table.call_of, table.call_of[on_channel]))
        )
        table.update(store, {"name": name, "role": np.select([is_agent, attended], [Role.AGENT, Role.CUSTOMER])})


def _on_agent_channel(store: Store, table: SideTable) -> Mask:
    on_channel = np.zeros(len(table.sides), bool)
    if table.settings.agent_channel != Channel.NONE:
        query = "SELECT id FROM calls JOIN sides USING (number) JOIN prints USING (id) WHERE layout = ? AND track = ?"
        ids = store.column(query, Layout.STEREO, table.settings.agent_channel == Channel.RIGHT)
        on_channel[table.side_rows(np.array(ids, int))] = True
    return on_channel


def _logged_agents(store: Store, table: SideTable) -> tuple[Ints, list[str]]:
    """For each call, the index of its logged agent or -1; and the agents' names."""
    agent_of, places, names = np.full(len(table.calls), -1), dict[str, int](), list[str]()
    rows = store.database.execute("SELECT number, agent FROM log JOIN calls USING (call) WHERE agent != ''").fetchall()
    place_of = dict.fromkeys(sorted({agent for _, agent in rows}), -1)
    for agent in place_of:
        with suppress(InputError):
            name = checked_name(agent)
            names += [name] * (name_key(name) not in places)
            place_of[agent] = places.setdefault(name_key(name), len(places))
    agent_of[table.call_rows(np.array([number for number, _ in rows], int))] = [place_of[agent] for _, agent in rows]
    return agent_of, names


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
    numbers, voiced = np.zeros(len(agents) + 1, int), set(found.tolist())
    for agent, (text, number) in enumerate(agents.items()):
        numbers[agent] = (number or add_name(store, text, from_log=True)) if agent in voiced else 0
    pin[table.linked] = numbers[found]
    query = "SELECT name FROM names WHERE from_log EXCEPT SELECT denied FROM corrections"
    for unused in set(store.column(query)) - set(numbers.tolist()):
        remove_name(store, unused)
    return pin
