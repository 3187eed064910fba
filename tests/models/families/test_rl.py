"""Policies from logs whose best play is known."""

import gymnasium
import numpy as np
import pytest

from tests.support.harness import fresh, refused

POLE = ["x", "speed", "angle", "spin"]
MOVES = {"left": -1, "right": 1}
ENDS = {1: 100, 6: 40}


def step(state, action, reward, after, done=False):
    return {"state": state, "action": action, "reward": reward, "next_state": after, "done": done}


def ask(client, model, states):
    return client.predict(model, [{"state": state} for state in states])


def trained(client, rows, **params):
    return client.train("rl", fresh(), rows=rows, params=params)


def cartpole_log(size, seed):
    game, random, rows = gymnasium.make("CartPole-v1"), np.random.default_rng(seed), []
    state, _ = game.reset(seed=seed)
    for action in random.integers(0, 2, size).tolist():
        after, reward, done, cut_off, _ = game.step(action)
        cells = zip(POLE + [f"next_{x}" for x in POLE], [*state, *after], strict=True)
        outcome = {"action": action, "reward": reward, "done": done}
        rows.append({name: float(value) for name, value in cells} | outcome)
        state = game.reset()[0] if done or cut_off else after
    return rows


def play_cartpole(client, model, episodes):
    """The length of each episode. They run side by side, with one request per step."""
    games, steps = [gymnasium.make("CartPole-v1") for _ in range(episodes)], [0] * episodes
    playing = {i: game.reset(seed=1_000 + i)[0] for i, game in enumerate(games)}
    while playing:
        rows = [dict(zip(POLE, x.tolist(), strict=True)) for x in playing.values()]
        for i, action in zip(
            list(playing), client.predict(model, rows)["predictions"], strict=True
        ):
            playing[i], _, done, cut_off, _ = games[i].step(action)
            steps[i] += 1
            if done or cut_off:
                del playing[i]
    return steps


@pytest.mark.parametrize("last_action", ["left", None])
def test_six_states_with_the_reward_in_the_last_state(client, last_action):
    rows = [step(s, name, 0, s + by) for s in range(2, 6) for name, by in MOVES.items()]
    rows += [step(s, last_action, reward, None, True) for s, reward in ENDS.items()]
    answer = ask(client, trained(client, rows, gamma=0.5)["model"], range(1, 7))
    assert np.nanmax(np.array(answer["values"], float), 1).tolist() == [100, 50, 25, 12.5, 20, 40]
    assert answer["predictions"][1:5] == ["left", "left", "left", "right"]
    assert (answer["actions"], answer["values"][3]) == (["left", "right"], [12.5, 10])


@pytest.mark.parametrize("marks_ends", [True, False])
def test_six_states_with_the_reward_on_arrival(client, marks_ends):
    rows = [
        step(s, name, ENDS.get(s + by, 0), s + by, marks_ends and s + by in ENDS)
        for s in range(2, 6)
        for name, by in MOVES.items()
    ]
    answer = ask(client, trained(client, rows, gamma=0.5)["model"], range(2, 6))
    assert [max(values) for values in answer["values"]] == [100, 50, 25, 40]
    assert answer["predictions"] == ["left", "left", "left", "right"]


def test_what_was_never_logged_is_not_chosen_or_counted_on(client):
    rows = [step("a", 7, -1, "b"), step("a", 9, -1, "void"), step("b", 7, -8, None, True)]
    rows += [step("c", 9, -20, None, True)]
    answer = ask(client, trained(client, rows, gamma=0.5)["model"], ["a", "b", "c", "void"])
    assert answer["values"] == [[-5, -11], [-8, None], [None, -20], [None, None]]
    assert answer["predictions"] == [7, 7, 9, 7]
    assert "row 4" in answer["warnings"][0]


@pytest.mark.parametrize("seed", range(3))
def test_exact_values_solve_the_bellman_equation(client, seed):
    draws = np.random.default_rng(seed).integers(0, [8, 3, 10, 8, 5], (300, 5)).tolist()
    rows = [step(s, a, r - 5, after, end == 0) for s, a, r, after, end in draws if s != a]
    values = np.array(ask(client, trained(client, rows)["model"], range(8))["values"], float)
    for (s, a), value in np.ndenumerate(values):
        targets = [
            x["reward"] + (0 if x["done"] else 0.95 * np.nanmax(values[x["next_state"]]))
            for x in rows
            if (x["state"], x["action"]) == (s, a)
        ]
        assert value == pytest.approx(np.mean(targets)) if targets else np.isnan(value)


def test_continuous_states_keep_to_the_actions_logged_near_them(client):
    random = np.random.default_rng(0)
    rows = [step(x, "walk", 0, None, True) for x in random.uniform(-1, 1, 1_000)]
    rows += [step(x, "fly", 10, None, True) for x in random.uniform(0.5, 1, 200)]
    version = trained(client, rows)
    answer = ask(client, version["model"], [-0.5, 0.3, 0.8])
    assert (answer["predictions"], answer["warnings"]) == (["walk", "walk", "fly"], [])
    assert [values[0] is None for values in answer["values"]] == [True, True, False]
    assert 0.6 < version["metrics"]["test"]["coverage"] < 0.8
    assert "far from" in ask(client, version["model"], [1e90])["warnings"][0]


@pytest.mark.parametrize("named", [True, False])
def test_reports_returns_over_whole_episodes(client, named):
    def episode(i):
        pay = 8 * (i % 2)
        steps = [step(0, "go", 1, 1), step(1, "go", 2, 2), step(2, f"pay {pay}", pay, 3, True)]
        return [row | {"episode": i} if named else row for row in steps]

    rows = [row for i in range(41) for row in episode(i)]
    if named:
        rows.sort(key=lambda row: row["state"])
    version = trained(client, rows, gamma=0.5)
    assert all(count % 3 == 0 for count in version["rows"].values())
    assert version["metrics"]["test"]["estimated_return"] == pytest.approx(4)
    result = client.evaluate(version["model"], rows=episode(0) + episode(1))
    expected = {
        "bellman_error": 0,
        "estimated_return": 4,
        "logged_return": 3,
        "coverage": 4 / 9,
        "rows_covered": 1,
        "agreement": 5 / 6,
    }
    assert result["metrics"] == pytest.approx(expected)
    assert (result["evaluation"]["episodes"], result["rows_seen_in_training"]) == (2, 6)
    strange = client.evaluate(version["model"], rows=[step(9, "fly", 1, 8), step(7, "go", 1, 6)])
    assert (strange["metrics"]["rows_covered"], strange["metrics"]["bellman_error"]) == (0, None)
    partial = {"rows": [{"state": 0, "action": "go"}]}
    response = client.post(f"/v1/models/{version['model']}/evaluate", json=partial)
    refused(response, 422, "unknown_column", "next_state")


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"state": ["state", "note"]}, "invalid_state"),
        ({"next_state": ["state"]}, "invalid_request"),
        ({"reward": "note"}, "invalid_reward"),
        ({"done": "note"}, "invalid_done"),
        ({"action": "reward"}, "invalid_action"),
        ({"action": "move"}, "unknown_column"),
        ({"params": {"gamma": 1.5}}, "invalid_request"),
    ],
)
def test_refuses_a_wrong_request_at_once(client, fields, code):
    rows = [step(i, "go", i / 7, i + 1) | {"note": "plain"} for i in range(120)]
    refused(client.submit("rl", fresh(), rows=rows, **fields), 422, code)


@pytest.mark.parametrize("method", ["exact", "fitted"])
@pytest.mark.parametrize("gamma", [0, 1])
def test_one_endless_row_trains_by_either_method(client, method, gamma):
    version = trained(client, [step("a", True, 2, "a")], method=method, gamma=gamma, iterations=5)
    answer = ask(client, version["model"], ["a"])
    assert (answer["predictions"], answer["values"]) == ([True], [[10 if gamma else 2]])


def test_steers_a_drifting_boat_to_its_harbor(client):
    """The state mixes units and a category, and each step costs 1 until the harbor."""
    random = np.random.default_rng(0)
    helm = {"north": (0, 0.1), "south": (0, -0.1), "east": (0.1, 0), "west": (-0.1, 0)}
    harbors = {"oil": (0.6, 0.5), "fish": (-0.5, -0.4)}

    def sail(place, cargo, action):
        after = (place + helm[action] + random.normal(0, 0.02, 2)).clip(-1, 1)
        return after, bool(np.linalg.norm(after - harbors[cargo]) < 0.3)

    def seen(place, cargo, prefix=""):
        return {f"{prefix}m": 1000 * place[0], f"{prefix}km": place[1], f"{prefix}cargo": cargo}

    rows = []
    for place in random.uniform(-1, 1, (6_000, 2)):
        cargo, action = (str(random.choice(list(x))) for x in (harbors, helm))
        after, done = sail(place, cargo, action)
        outcome = {"action": action, "reward": -1, "done": done}
        rows.append(seen(place, cargo) | seen(after, cargo, "next_") | outcome)
    model = trained(client, rows)["model"]
    boats = list(zip(random.uniform(-1, 1, (40, 2)), list(harbors) * 20, strict=True))
    for _ in range(35):
        actions = client.predict(model, [seen(*boat) for boat in boats])["predictions"]
        moved = [(*sail(*boat, x), boat[1]) for boat, x in zip(boats, actions, strict=True)]
        boats = [(place, cargo) for place, done, cargo in moved if not done]
    assert len(boats) <= 2


def test_balances_cartpole_from_random_play(client):
    version = trained(client, cartpole_log(5_000, seed=0))
    figures = version["metrics"]["test"]
    assert version["params"]["method"] == "fitted"
    assert figures["estimated_return"] > figures["logged_return"]
    assert np.mean(play_cartpole(client, version["model"], episodes=20)) > 195
