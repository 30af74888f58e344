"""LIBERO-Plus's five kinds of sensor noise, each at severities 1 to 10. Lengths are in pixels.

Each takes a (size, size, 3) uint8 frame, and gives values from 0 to 255.
"""

import math

import numpy as np

MOTION_RADII = (5, 8, 10, 12, 15, 18, 20, 25, 30, 35)
MOTION_SIGMAS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20)
ZOOM_STEPS = (0.01, 0.01, 0.02, 0.02, 0.03, 0.01, 0.01, 0.02, 0.02, 0.03)
FOG_DECAYS = (3, 2.8, 2.5, 2.2, 2, 1.8, 1.6, 1.5, 1.4, 1.3)
FOG_SIZE = 256
GLASS_SIGMAS = (0.5, 0.7, 0.9, 1, 1.1, 1.3, 1.5, 1.8, 2.2, 2.5)
GLASS_REACHES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 5)
GLASS_PASSES = (3, 3, 3, 2, 2, 2, 2, 2, 1, 1)
GLASS_SIZE = 224
"""LIBERO-Plus scatters only the pixels of this corner, however large the frame."""


def motion_blur(frame: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
    """Half a Gaussian, along a line within 45 degrees of the horizontal."""
    level, size = int(severity) - 1, len(frame)
    along = np.arange(2 * MOTION_RADII[level] + 1)
    weights = np.exp(-0.5 * (along / MOTION_SIGMAS[level]) ** 2).astype(np.float32)
    angle, edge = random.uniform(-math.pi / 4, math.pi / 4), len(along)
    padded = np.pad(frame, ((edge, edge), (edge, edge), (0, 0)), mode="edge")
    corners = edge + np.outer(along, (math.sin(angle), math.cos(angle))).round().astype(int)
    total = np.zeros(frame.shape, np.float32)
    for weight, (row, column) in zip(weights / weights.sum(), corners, strict=True):
        total += weight * padded[row : row + size, column : column + size]
    return total


def gaussian_blur(frame: np.ndarray, sigma: float, _random: object = None) -> np.ndarray:
    from scipy.ndimage import gaussian_filter  # Slow to import, and few runs need it.

    return np.floor(255 * gaussian_filter(frame / 255, (sigma, sigma, 0), mode="nearest"))


def zoom_blur(frame: np.ndarray, severity: float, _random: object = None) -> np.ndarray:
    """The mean of the frame and ever closer views of its centre."""
    size, views = len(frame), [frame.astype(np.float32)]
    for factor in np.arange(1, round(1.06 + 0.05 * severity, 2), ZOOM_STEPS[int(severity) - 1]):
        shown = math.ceil(size / factor)
        places = (size - shown) // 2 + np.linspace(0, shown - 1, round(shown * factor))
        places = places[(len(places) - size) // 2 :][:size]
        views.append(_resampled(views[0], places))
    return np.floor(np.mean(views, axis=0))


def fog(frame: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
    """A new cloud over each frame, with the brightest value kept."""
    cloud = _cloud(FOG_DECAYS[int(severity) - 1] ** -2, random)[..., None]
    cloud = _resampled(cloud, np.linspace(0, FOG_SIZE - 1, len(frame)))
    density, brightest = 255 * severity / 2, float(frame.max())
    return np.floor((frame + density * cloud) * brightest / (brightest + density))


def glass_blur(frame: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
    """Between two blurs, each pixel in turn, from the last, takes a near one's present value."""
    level, size = int(severity) - 1, len(frame)
    sigma, reach = GLASS_SIGMAS[level], GLASS_REACHES[level]
    pixels, own = gaussian_blur(frame, sigma).reshape(-1, 3), np.arange(size * size)
    inner = slice(reach + 1, min(size, GLASS_SIZE) - reach + 1)
    for _ in range(GLASS_PASSES[level]):
        source = own.copy()
        scattered = source.reshape(size, size)[inner, inner]
        scattered += random.integers(-reach, reach, (*scattered.shape, 2)) @ (size, 1)
        # A later pixel has had its turn already, so its value is that of its own source.
        last = np.maximum(source, own)
        while not np.array_equal(further := last[last], last):
            last = further
        pixels = pixels[source[last]]
    return gaussian_blur(pixels.reshape(frame.shape), sigma)


def _resampled(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Bilinear, at the same fractional indexes down and across."""
    low = places.astype(int).clip(max=len(image) - 2)
    share = (places - low).astype(np.float32)[:, None, None]
    for _ in range(2):
        image = (image[low] + share * (image[low + 1] - image[low])).swapaxes(0, 1)
    return image


def _cloud(roughness: float, random: np.random.Generator) -> np.ndarray:
    """From 0 to 1, by the diamond-square algorithm on a grid that wraps round."""
    grid: np.ndarray = np.zeros((1, 1))
    amplitude = 1.0
    while len(grid) < FOG_SIZE:
        grid = np.kron(grid, [[1, 0], [0, 0]])
        parity = np.arange(len(grid)) % 2
        odd_indexes = parity[:, None] + parity
        for count, around in (
            (2, ((1, 1), (1, -1), (-1, 1), (-1, -1))),
            (1, ((0, 1), (0, -1), (1, 0), (-1, 0))),
        ):
            mean = np.mean([np.roll(grid, shift, (0, 1)) for shift in around], axis=0)
            jitter = random.uniform(-amplitude, amplitude, grid.shape)
            grid = np.where(odd_indexes == count, mean + jitter, grid)
        amplitude *= roughness
    return (grid - grid.min()) / np.ptp(grid)
