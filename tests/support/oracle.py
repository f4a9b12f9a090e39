"""The model in plain Python, written from its definition and sharing no code with the package.

It takes the explicit dicts that `random_scenarios` makes.
"""

import copy
import itertools
import math

CHOICE_HEAD, CHOICE_TAIL, SHOCK, PARAMETER = 0, 1, 2, 5
PARAMETERS = ("lambda", "eta", "delta", "kappa", "initial_experience")


def philox(counter, key):
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * counter[0], 2**32)
        high1, low1 = divmod(0xCD9E8D57 * counter[2], 2**32)
        counter = [high1 ^ counter[1] ^ key[0], low1, high0 ^ counter[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def bits(seed, replicate, index, round_, purpose):
    counter = [index, round_ % 2**32, replicate, round_ // 2**32 * 2**16 + purpose]
    words = philox(counter, [seed % 2**32, seed // 2**32])
    return sum(word << 32 * place for place, word in enumerate(words))


def uniform(*address):
    return ((bits(*address) % 2**64 >> 12) + 0.5) / 2**52


def choice_draw(seed, replicate, agent, round_):
    head = bits(seed, replicate, agent // 8, round_, CHOICE_HEAD) >> 16 * (agent % 8) & 0xFFFF
    tail = bits(seed, replicate, agent, round_, CHOICE_TAIL) % 2**64 >> 28
    return (head * 2**36 + tail) / 2**52


def cost(resource, load):
    if "polynomial" in resource:
        return sum(c * load**power for power, c in enumerate(resource["polynomial"]))
    if "bpr" in resource:
        bpr = resource["bpr"]
        return bpr["free_flow_time"] * (1 + bpr["b"] * (load / bpr["capacity"]) ** bpr["power"])
    pieces = list(itertools.pairwise(sorted(resource["table"].items())))
    (x0, y0), (x1, y1) = next((p for p in pieces if load <= p[1][0]), pieces[-1])
    return y0 + (y1 - y0) * (load - x0) / (x1 - x0)


def softmax(values):
    best = max(values.values())
    weights = {key: math.exp(value - best) for key, value in values.items()}
    return {key: weight / sum(weights.values()) for key, weight in weights.items()}


def mean(values):
    values = list(values)
    return math.fsum(values) / len(values)


class Agent:
    def __init__(self, group, levels):
        self.group, self.levels, self.strategies = group["name"], levels, group["strategies"]
        self.counterfactual = group["foregone"] == "counterfactual"
        self.adopt(group["learning"])
        self.experience, self.discounted, self.choice = self.initial_experience, 0.0, None
        if "initial_split" in group:
            start = [math.log(x) / self.intensity for x in group["initial_split"]]
        else:
            start = group["initial_attractions"]
        self.attractions = dict(zip(self.strategies, start, strict=True))
        if self.linear:
            self.attractions = {s: math.log(p) for s, p in softmax(self.attractions).items()}

    def adopt(self, learning):
        self.linear = learning.get("rule") == "linear_mwu"
        names = ("epsilon" if self.linear else "lambda", *PARAMETERS[1:])
        values = []
        for name, level in zip(names, self.levels, strict=True):
            value = learning.get(name, 1)
            low, high = value["uniform"] if isinstance(value, dict) else (value, value)
            values.append(low + (high - low) * level)
        self.rate, self.eta, self.delta, self.kappa, self.initial_experience = values
        self.intensity = 1 if self.linear else self.rate

    def probabilities(self, closed):
        open_ = {s: self.intensity * q for s, q in self.attractions.items() if s not in closed}
        return dict.fromkeys(self.strategies, 0.0) | softmax(open_)

    def learn(self, gains, costs):
        aged = self.eta * (1 - self.kappa) * self.experience + 1
        if self.linear:
            weights = {
                s: math.exp(q) * (1 - self.rate * costs[s]) for s, q in self.attractions.items()
            }
            self.attractions = {s: math.log(w / sum(weights.values())) for s, w in weights.items()}
        else:
            for s, q in self.attractions.items():
                self.attractions[s] = (self.eta * self.experience * q + gains[s]) / aged
        self.experience = aged


class World:
    """The agents and the game, as events change them."""

    def __init__(self, scenario, replicate=0):
        self.scenario, self.replicate = copy.deepcopy(scenario), replicate
        self.game, self.seed = self.scenario["game"], scenario["run"]["seed"]
        self.groups = {group["name"]: group for group in self.scenario["population"]["groups"]}
        self.agents = []
        for group in self.groups.values():
            for _ in range(group["agents"]):
                address = (self.seed, replicate, len(self.agents), 0)
                self.agents.append(
                    Agent(group, [uniform(*address, PARAMETER + d) for d in range(5)])
                )

    def enter(self, step):
        for event in self.scenario.get("events", []):
            for key, value in event["set"].items() if event["step"] == step else ():
                *path, last = key.split(".")
                place = {"game": self.game, "population": {"groups": self.groups}}
                for part in path:
                    place = place[part]
                place[last] = value
        for agent in self.agents:
            agent.adopt(self.groups[agent.group]["learning"])
        self.weight, self.resources = self.game["demand"] / len(self.agents), self.game["resources"]
        self.closed = {
            name
            for name, used in self.game["strategies"].items()
            if any(self.resources[resource].get("closed") for resource in used)
        }

    def shocks(self, round_=None):
        """Drawn for a round, or else their means."""
        found = {}
        for index, (name, resource) in enumerate(self.resources.items()):
            shock = resource.get("shock", {"add": 0, "probability": 0})
            hit = shock["probability"]
            if round_ is not None:
                hit = uniform(self.seed, self.replicate, index, round_, SHOCK) < hit
            found[name] = shock["add"] * hit
        return found

    def users(self, choices):
        return {r: sum(r in self.game["strategies"][c] for c in choices) for r in self.resources}

    def price(self, strategy, users, shocks):
        return sum(
            cost(self.resources[r], users[r] * self.weight)
            + self.resources[r].get("toll", 0)
            + shocks[r]
            for r in self.game["strategies"][strategy]
        )

    def costs_seen(self, index, choices, shocks):
        agent, seen = self.agents[index], {}
        for strategy in agent.strategies:
            moved = [*choices[:index], strategy, *choices[index + 1 :]]
            seen[strategy] = self.price(
                strategy, self.users(moved if agent.counterfactual else choices), shocks
            )
        return seen

    def lessons(self, index, choices, shocks):
        """An agent's reinforcements and costs from one round."""
        agent, seen = self.agents[index], self.costs_seen(index, choices, shocks)
        like = {s: choices[index] if s in self.closed else s for s in agent.strategies}
        bracket = {s: agent.delta + (1 - agent.delta) * (like[s] == choices[index]) for s in like}
        costs = {s: seen[like[s]] for s in like}
        return {s: bracket[s] * (self.game["endowment"] - costs[s]) for s in like}, costs

    def potential(self, users, shocks):
        return sum(
            self.weight * (cost(resource, k * self.weight) + resource.get("toll", 0) + shocks[name])
            for name, resource in self.resources.items()
            for k in range(1, users[name] + 1)
        )

    def social_cost(self, users, shocks):
        costs = (
            users[r] * (cost(self.resources[r], users[r] * self.weight) + shocks[r]) for r in users
        )
        return sum(costs) / len(self.agents)


def simulate(scenario, replicate=0):
    """The tables panel, trace and totals, as lists of rows."""
    world, batch = World(scenario, replicate), scenario["population"]["batch"]
    tables, discounted = {"panel": [], "trace": [], "totals": []}, {}
    for step in range(scenario["run"]["steps"]):
        world.enter(step)
        probabilities = [agent.probabilities(world.closed) for agent in world.agents]
        rounds, switches = [], []
        for round_ in range(step * batch, (step + 1) * batch):
            choices = []
            for index, agent in enumerate(world.agents):
                draw = choice_draw(world.seed, replicate, index, round_)
                edges = itertools.accumulate(probabilities[index].values())
                choices.append(
                    next(s for s, edge in zip(agent.strategies, edges, strict=True) if draw < edge)
                )
                switches += [] if agent.choice is None else [agent.choice != choices[-1]]
                agent.choice = choices[-1]
            rounds.append((choices, world.shocks(round_)))
        tables["panel"] += _panel_rows(world, step, rounds, probabilities)
        tables["trace"] += _trace_rows(world, step, rounds, probabilities, discounted)
        loads = [(world.users(choices), shocks) for choices, shocks in rounds]
        tolls = {name: resource.get("toll", 0) for name, resource in world.resources.items()}
        tables["totals"].append(
            {
                "step": step,
                "social_cost": mean(world.social_cost(*each) for each in loads),
                "revenue": mean(sum(u[r] * tolls[r] for r in u) for u, _ in loads)
                / len(world.agents),
                "potential": mean(world.potential(*each) for each in loads),
                "switch_rate": mean(switches) if switches else math.nan,
            }
        )
        for index, agent in enumerate(world.agents):
            lessons = [world.lessons(index, *each) for each in rounds]
            agent.learn(
                *(
                    {s: mean(each[k][s] for each in lessons) for s in agent.strategies}
                    for k in (0, 1)
                )
            )
    return tables


def _panel_rows(world, step, rounds, probabilities):
    seen = [[world.costs_seen(i, *each) for i in range(len(world.agents))] for each in rounds]
    for index, agent in enumerate(world.agents):
        paid = mean(
            costs[index][choices[index]] for costs, (choices, _) in zip(seen, rounds, strict=True)
        )
        agent.discounted = agent.eta * agent.discounted + paid
    endowment = world.game["endowment"]
    for round_, (choices, _) in enumerate(rounds):
        for index, agent in enumerate(world.agents):
            costs = seen[round_][index]
            row = {"agent": index, "step": step, "round": round_, "group": agent.group}
            row |= {"choice": choices[index], "cost": costs[choices[index]]}
            row |= {"payoff": endowment - row["cost"], "discounted_cost": agent.discounted}
            row["experience"] = agent.experience
            for s in agent.strategies:
                row[f"payoff_{s}"] = math.nan if s in world.closed else endowment - costs[s]
                row[f"attraction_{s}"] = agent.attractions[s]
                row[f"probability_{s}"] = probabilities[index][s]
            yield row


def _trace_rows(world, step, rounds, probabilities, discounted):
    for name, group in world.groups.items():
        members = [i for i, agent in enumerate(world.agents) if agent.group == name]
        agents, strategies = [world.agents[i] for i in members], group["strategies"]
        shares = {
            s: mean(choices[i] == s for choices, _ in rounds for i in members) for s in strategies
        }
        costs = {
            s: mean(world.price(s, world.users(c), shocks) for c, shocks in rounds)
            for s in strategies
        }
        paid = mean(
            world.price(c[i], world.users(c), shocks) for c, shocks in rounds for i in members
        )
        attractions = {s: mean(agent.attractions[s] for agent in agents) for s in strategies}
        eta, rate = mean(agent.eta for agent in agents), agents[0].rate
        alike = not any(
            isinstance(group["learning"].get(key), dict) for key in ("lambda", "epsilon", "eta")
        )
        pooled = softmax({s: rate * q for s, q in attractions.items() if s not in world.closed})
        for s in strategies:
            is_open = s not in world.closed
            added = costs[s] if is_open else paid
            discounted[name, s] = eta * discounted.get((name, s), 0) + added
            defined = is_open and alike and rate > 0
            yield {
                "step": step,
                "group": name,
                "strategy": s,
                "share": shares[s],
                "probability": mean(probabilities[i][s] for i in members),
                "attraction": attractions[s],
                "cost": costs[s] if is_open else math.nan,
                "discounted_cost": discounted[name, s] if is_open else math.nan,
                "perturbed_cost": costs[s] + (1 - eta) / rate * math.log(pooled[s])
                if defined
                else math.nan,
            }


def profiles(world):
    """Every profile of choices, with its probability."""
    mixed = [agent.probabilities(world.closed) for agent in world.agents]
    for choices in itertools.product(*(agent.strategies for agent in world.agents)):
        yield list(choices), math.prod(p[choice] for p, choice in zip(mixed, choices, strict=True))


def adiabatic(scenario):
    """For each step: the groups' mean probabilities, Ψ and the social cost, over all profiles."""
    world = World(scenario)
    for step in range(scenario["run"]["steps"]):
        world.enter(step)
        shocks, law = world.shocks(), list(profiles(world))
        yield (
            _group_means(world),
            sum(p * world.potential(world.users(choices), shocks) for choices, p in law),
            sum(p * world.social_cost(world.users(choices), shocks) for choices, p in law),
        )
        for index, agent in enumerate(world.agents):
            lessons = [(world.lessons(index, choices, shocks), p) for choices, p in law if p]
            agent.learn(
                *(
                    {s: sum(p * each[k][s] for each, p in lessons) for s in agent.strategies}
                    for k in (0, 1)
                )
            )


def mean_field(scenario):
    """For each step, the groups' shares. The agents of each group must be identical."""
    world = World(scenario)
    for step in range(scenario["run"]["steps"]):
        world.enter(step)
        yield _group_means(world)
        mixed = [agent.probabilities(world.closed) for agent in world.agents]
        uses = world.game["strategies"]
        users = {
            r: sum(x for p in mixed for s, x in p.items() if r in uses[s]) for r in world.resources
        }
        for agent, p in zip(world.agents, mixed, strict=True):
            costs = {s: world.price(s, users, world.shocks()) for s in p}
            costs |= dict.fromkeys(world.closed & set(p), sum(p[s] * costs[s] for s in p))
            bracket = {
                s: 1 if s in world.closed else agent.delta + (1 - agent.delta) * p[s] for s in p
            }
            agent.learn({s: bracket[s] * (world.game["endowment"] - costs[s]) for s in p}, costs)


def kinetic(scenario, own_weight=False):
    """For each step and slot, the share and the means of p(1 - p) and of the attraction.

    Each group's agents must be identical. One of them branches for every outcome of every step.
    """
    world, batch = World(scenario), scenario["population"]["batch"]
    uses = world.game["strategies"]
    laws = {agent.group: [(1.0, agent)] for agent in world.agents}
    for step in range(scenario["run"]["steps"]):
        world.enter(step)
        rows, users = [], dict.fromkeys(world.resources, 0.0)
        for name, law in laws.items():
            for _, agent in law:
                agent.adopt(world.groups[name]["learning"])
            mixed = [(mass, agent, agent.probabilities(world.closed)) for mass, agent in law]
            for s in world.groups[name]["strategies"]:
                values = [
                    (m * p[s], m * p[s] * (1 - p[s]), m * a.attractions[s]) for m, a, p in mixed
                ]
                rows.append([sum(column) for column in zip(*values, strict=True)])
                for r in uses[s]:
                    users[r] += rows[-1][0] * world.groups[name]["agents"]
        yield rows
        for name, law in laws.items():
            laws[name] = []
            for mass, agent in law:
                p, own = agent.probabilities(world.closed), own_weight and agent.counterfactual
                open_ = [s for s in p if s not in world.closed]
                for choices in itertools.combinations_with_replacement(open_, batch):
                    gains, costs = dict.fromkeys(p, 0.0), dict.fromkeys(p, 0.0)
                    for choice, s in itertools.product(choices, p):
                        like = choice if s in world.closed else s
                        moved = {r: users[r] + (own and r not in uses[choice]) for r in users}
                        paid = world.price(like, moved, world.shocks())
                        bracket = 1 if like == choice else agent.delta
                        gains[s] += bracket * (world.game["endowment"] - paid) / batch
                        costs[s] += paid / batch
                    child = copy.copy(agent)
                    child.attractions = dict(agent.attractions)
                    child.learn(gains, costs)
                    orders = len(set(itertools.permutations(choices)))
                    laws[name].append((mass * orders * math.prod(p[c] for c in choices), child))


def _group_means(world):
    return [
        mean(a.probabilities(world.closed)[s] for a in world.agents if a.group == name)
        for name, group in world.groups.items()
        for s in group["strategies"]
    ]
