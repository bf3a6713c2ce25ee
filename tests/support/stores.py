"""Histories that were not written just now."""

import contextlib
import sqlite3
import time

from .programs import BUILD, run


def edit(rig, *statements):
    with contextlib.closing(sqlite3.connect(rig.history)) as db, db:
        return [db.execute(statement).fetchall() for statement in statements][-1]


def move_to_the_present(rig):
    """As if its machine had just rebooted."""
    offset = f"{time.time_ns() // 10**9 * 10**9} - (SELECT max(last_ns) / 1000000 * 1000000 FROM runs)"
    edit(rig, f"UPDATE boots SET uuid = 'earlier', offset_ns = {offset}")


def simulate(rig, seconds, times=1):
    """The same seconds several times over, as one boot after another."""
    run(BUILD / "simulate_history", rig.history.parent, seconds)
    edit(rig, f"UPDATE runs SET first_ns = 0, last_ns = {seconds * 10**9}")
    move_to_the_present(rig)
    ((step,),) = edit(rig, "SELECT max(id) FROM blocks")
    for n in range(1, times):
        edit(
            rig,
            f"UPDATE boots SET offset_ns = offset_ns - {seconds * 10**9}",
            f"INSERT INTO boots SELECT NULL, uuid || id, offset_ns + {seconds * 10**9}, 0 FROM boots WHERE id = {n}",
            f"INSERT INTO runs SELECT NULL, {n + 1}, first_ns, last_ns FROM runs WHERE boot = 1",
            f"INSERT INTO batches SELECT NULL, {n + 1}, last_ns, last_block + {n * step} FROM batches WHERE boot = 1",
            f"INSERT INTO blocks SELECT id + {n * step}, {n + 1}, kind, first_ns, last_ns, pids "
            "FROM blocks WHERE boot = 1",
            f"INSERT INTO pieces SELECT id + ({n * step} << 16), data FROM pieces WHERE id >> 16 <= {step}",
        )
