"""OpenVLA's image steps, by TensorFlow's own operations. Usage: FRAMES.npy OUTPUT.npz"""

import sys

import numpy as np
import tensorflow as tf


def resize_and_crop(image):
    resized = tf.image.resize(image, (224, 224), "lanczos3", antialias=True)
    floats = np.clip(np.round(resized), 0, 255)[None] / 255
    low, high = (1 - 0.9**0.5) / 2, (1 + 0.9**0.5) / 2
    [cropped] = tf.image.crop_and_resize(floats, [[low, low, high, high]], [0], (224, 224))
    return tf.image.convert_image_dtype(cropped, tf.uint8, saturate=True).numpy()


jpegs = [tf.io.encode_jpeg(frame[::-1, ::-1]) for frame in np.load(sys.argv[1])]
exact = [tf.io.decode_jpeg(each, dct_method="INTEGER_ACCURATE") for each in jpegs]
np.savez(
    sys.argv[2],
    default=[resize_and_crop(tf.io.decode_image(each)) for each in jpegs],
    exact_decoder=[resize_and_crop(each) for each in exact],
)
