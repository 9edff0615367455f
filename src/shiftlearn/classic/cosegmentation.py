"""One algorithm for each family of co-segmentation. Each finds the object that a group shares.

They follow their families' outlines on shared superpixels, not any one paper's every detail.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse

from shiftlearn.classic.algorithm import Algorithm, graph_cuts
from shiftlearn.classic.group import Group, Member, backbone, colour_and_texture, stretched, unit
from shiftlearn.description import BACKBONE


@dataclass(kw_only=True)
class CoSegmentation(Algorithm):
    """Subclass it and write `choose`."""

    kind = "objects"
    side: int | None = 392
    features: str = BACKBONE
    """A timm name, or `colour` for colour and texture."""

    def choose(self, group: Group) -> list[np.ndarray]:
        """Per image, a boolean for each superpixel, or for each cell of a grid."""
        raise NotImplementedError

    def group(self, images: Iterable[np.ndarray]) -> Group:
        describe = colour_and_texture if self.features == "colour" else backbone(self.features)
        return Group(map(self.shrunk, images), describe)

    def masks(self, group: Group) -> list[np.ndarray]:
        """At the working size. A blank image has no object."""
        return [
            (own[m.parts.labels] if own.ndim == 1 else own) & np.ptp(m.parts.image, (0, 1)).any()
            for own, m in zip(self.choose(group), group.members, strict=True)
        ]


def _evidence(group: Group, shares: list[np.ndarray]) -> list[np.ndarray]:
    """Per superpixel, the log-odds of the OTHER images' foreground against its own background."""
    objects = [group.histogram(i, own) for i, own in enumerate(shares)]
    total, found = np.sum(objects, 0), []
    for i, (words, own) in enumerate(zip(group.words, shares, strict=True)):
        others = (total - objects[i]) / (len(shares) - 1)
        found.append(np.log((words @ others + 1e-3) / (words @ group.histogram(i, 1 - own) + 1e-3)))
    return found


@dataclass(kw_only=True)
class CoMRF(CoSegmentation):
    """Graph cuts, in turn with refitting one foreground histogram (after Rother et al. 2006)."""

    smoothness: float = 1.0
    steps: int = 2
    cuts = True

    def cut(self, member: Member, odds: np.ndarray) -> np.ndarray:
        graph = graph_cuts().GraphFloat()
        nodes, (first, second) = graph.add_nodes(len(odds)), np.nonzero(np.triu(member.weights))
        weights = self.smoothness * member.weights[first, second]
        graph.add_edges(first, second, weights, weights)
        graph.add_grid_tedges(nodes, np.maximum(-odds, 0), np.maximum(odds, 0))
        graph.maxflow()
        return graph.get_grid_segments(nodes)

    def choose(self, group: Group) -> list[np.ndarray]:
        shares = group.guess
        for _ in range(self.steps):
            each = zip(group.members, _evidence(group, shares), group.guess, strict=True)
            shares = [self.cut(member, odds + 6 * (guess - 0.5)) for member, odds, guess in each]
        return shares


@dataclass(kw_only=True)
class CoRandomWalk(CoSegmentation):
    """Random walks whose foregrounds share a histogram h (after Collins et al. 2012).

    Each image's a minimises smoothness a'La + |a - guess|^2 + agreement |Ha - h|^2.
    """

    smoothness: float = 0.5
    agreement: float = 0.02
    steps: int = 3

    def choose(self, group: Group) -> list[np.ndarray]:
        shares = list(group.guess)
        for _ in range(self.steps):
            shared = np.mean([group.histogram(i, own) for i, own in enumerate(shares)], 0)
            for i, member in enumerate(group.members):
                h = member.areas[:, None] * group.words[i]
                cost = (
                    self.smoothness * member.laplacian + np.eye(len(h)) + self.agreement * h @ h.T
                )
                pull = group.guess[i] + self.agreement * h @ shared * (shares[i] @ member.areas)
                shares[i] = np.linalg.solve(cost, pull).clip(0, 1)
        return [own > 0.5 for own in shares]


@dataclass(kw_only=True)
class CoActiveContour(CoSegmentation):
    """Level sets, pushed out by the other images' foreground (after Meng et al. 2013)."""

    sigma: float = 2.0
    """Of the blur that keeps a contour short, in pixels."""
    steps: int = 4

    def choose(self, group: Group) -> list[np.ndarray]:
        members, shares = group.members, group.guess
        inside = [own[m.parts.labels] > 0.5 for own, m in zip(shares, members, strict=True)]
        for _ in range(self.steps):
            for i, odds in enumerate(_evidence(group, shares)):
                force = np.tanh(odds / 3 + 2 * group.guess[i] - 1).astype(np.float32)[
                    members[i].parts.labels
                ]
                for _ in range(3):
                    level = cv2.GaussianBlur(inside[i].astype(np.float32), (0, 0), self.sigma)
                    inside[i] = level + 2 * level * (1 - level) * force * 4 > 0.5
            shares = [
                m.parts.means(own[..., None])[:, 0] for own, m in zip(inside, members, strict=True)
            ]
        return inside


@dataclass(kw_only=True)
class CoClustering(CoSegmentation):
    """A normalised cut of all the images at once, near the guess (after Kim et al. 2012)."""

    vectors: int = 64
    """The smoothest eigenvectors that the cut is made of."""

    def choose(self, group: Group) -> list[np.ndarray]:
        from sklearn.utils.extmath import randomized_svd

        members = group.members
        starts = np.cumsum([0, *(len(member.features) for member in members)])
        graph = sparse.block_diag([sparse.coo_array(member.weights) for member in members], "csr")
        links = []
        for i, member in enumerate(members):
            for j in (partners := group.partners(i)):
                likeness = member.features @ members[j].features.T
                strength = likeness.max(1).clip(0) ** 2 * 8 / len(partners)
                links.append(
                    [strength, starts[i] + np.arange(len(strength)), starts[j] + likeness.argmax(1)]
                )
        strength, first, second = np.hstack(links)
        across = sparse.coo_array((strength, (first.astype(int), second.astype(int))), graph.shape)
        graph = graph + across + across.T
        root = np.sqrt(graph.sum(1) + 1e-9)
        lazy = graph / root[:, None] / root + sparse.eye_array(len(root))
        basis = randomized_svd(
            lazy.tocsr(), min(self.vectors, len(root)), n_iter=30, random_state=0
        )[0]
        cut = basis @ (basis.T @ (root * np.concatenate(group.guess))) / root
        return [stretched(own) > 0.5 for own in np.split(cut, starts[1:-1])]


def _proposals(member: Member, guess: np.ndarray, most: int = 20) -> tuple[np.ndarray, np.ndarray]:
    """(P, n) regions from a hierarchy and from the guess's levels, and how well each fits it."""
    from sklearn.cluster import ward_tree

    regions = list(np.eye(len(guess), dtype=bool))
    if len(guess) > 1:
        tree = ward_tree(member.features, connectivity=member.parts.touching.astype(int))[0]
        for first, second in tree:
            regions.append(regions[first] | regions[second])
    found = np.array([*regions, *(guess > level for level in np.linspace(0.2, 0.8, 7))])
    shared = found @ (guess * member.areas)
    fit = shared / (found @ member.areas + guess @ member.areas - shared)
    best = np.argsort(-fit)[:most]
    return found[best], fit[best]


@dataclass(kw_only=True)
class CoShortestPath(CoSegmentation):
    """The best path through one region of each image in turn (after Meng et al. 2012)."""

    agreement: float = 0.5
    """The weight of two regions' likeness, beside each one's saliency."""

    def pick(self, looks: list[np.ndarray], fits: list[np.ndarray]) -> list[int]:
        best, before = fits[0], []
        for previous, own, fit in zip(looks, looks[1:], fits[1:], strict=False):
            scores = best[:, None] + self.agreement * previous @ own.T + fit
            best = scores.max(0)
            before.append(scores.argmax(0))
        path = [int(best.argmax())]
        for choices in reversed(before):
            path.append(choices[path[-1]])
        return path[::-1]

    def choose(self, group: Group) -> list[np.ndarray]:
        regions, fits = zip(*map(_proposals, group.members, group.guess), strict=True)
        looks = [
            unit(own * m.areas @ m.features) for own, m in zip(regions, group.members, strict=True)
        ]
        return [own[k] for own, k in zip(regions, self.pick(looks, list(fits)), strict=True)]


class CoObject(CoShortestPath):
    """One object proposal per image, each like all the others (after Vicente et al. 2011)."""

    def pick(self, looks: list[np.ndarray], fits: list[np.ndarray]) -> list[int]:
        chosen = [0] * len(looks)
        total = np.sum([own[0] for own in looks], 0)
        for i in [*range(len(looks))] * 3:
            others = total - looks[i][chosen[i]]
            likeness = looks[i] @ others / (len(looks) - 1)
            chosen[i] = int((fits[i] + 2 * self.agreement * likeness).argmax())
            total = others + looks[i][chosen[i]]
        return chosen


@dataclass(kw_only=True)
class CoSand(CoSegmentation):
    """Heat sources that warm most, and recur, part each image by random walks (Kim et al. 2011)."""

    sources: int = 24
    loss: float = 0.02
    """The heat that each superpixel loses to the ground."""

    def place(self, member: Member, gain: np.ndarray) -> list[int]:
        """Greedily. Holding one more node at 1 changes the steady state by a rank-one update."""
        green = np.linalg.inv(member.laplacian + self.loss * np.eye(len(gain)))
        heat = np.zeros(len(gain))
        placed: list[int] = []
        for _ in range(min(self.sources, len(gain))):
            rise = green * (1 - heat) / np.maximum(green.diagonal(), 1e-9)
            warmth = gain * (member.areas @ rise)
            warmth[placed] = -1
            placed.append(best := int(warmth.argmax()))
            heat += rise[:, best]
            green = green - np.outer(green[best], green[best]) / green[best, best]
        return placed

    def choose(self, group: Group) -> list[np.ndarray]:
        members, found = group.members, []
        placed = [self.place(member, np.ones(len(member.areas))) for member in members]
        for i, (member, guess) in enumerate(zip(members, group.guess, strict=True)):
            others = [members[j].features[placed[j]] for j in group.partners(i)]
            gain = np.mean([(member.features @ own.T).max(1) for own in others], 0).clip(0.01)
            sources = self.place(member, gain)
            walk, held = member.laplacian.copy(), np.eye(len(guess))[sources]
            walk[sources] = held
            region = np.linalg.solve(walk, held.T).argmax(1)
            found.append((np.bincount(region, (guess - 0.5) * member.areas) > 0)[region])
        return found
