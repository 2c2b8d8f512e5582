"""Read back what a figure holds."""

import numpy as np


def marks(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def positions(ax, gid):
    return np.concatenate([np.asarray(dots.get_offsets()) for dots in marks(ax, gid)])


def boundary(ax):
    return np.concatenate(marks(ax, "boundary")[0].get_segments())


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def title(ax):
    return ax.get_title(loc="left")


def note(ax):
    return " ".join(word for text in marks(ax, "note") for word in text.get_text().split())
