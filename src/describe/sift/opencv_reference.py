"""Prints opencv_reference.txt: OpenCV's SIFT descriptors of the image that tests.rs generates.

Each line has a keypoint's column, row, size and angle in degrees, then its 128 values.
"""

import cv2
import numpy as np

KEYPOINTS = [
    (48, 48, 12, 0),
    (48, 48, 12, 22.5),
    (30, 40, 4, 90),
    (60, 58, 3, 200),
    (70, 20, 7, 313),
]

y, x = np.mgrid[:96, :96]
disc = (x - 40) ** 2 + (y - 44) ** 2 < 500
bar = (abs(2 * x - y - 70) < 14) & (abs(y - 50) < 30)
image = np.where(bar, 250 - y, np.where(disc, 40 + 2 * x + (x * y) % 23, 0)).astype(np.uint8)
_, descriptors = cv2.SIFT_create().compute(
    image, [cv2.KeyPoint(*keypoint) for keypoint in KEYPOINTS]
)
for keypoint, descriptor in zip(KEYPOINTS, descriptors, strict=True):
    print(*keypoint, *descriptor.astype(int))
