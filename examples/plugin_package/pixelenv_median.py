import cv2

import pixelenv

pixelenv.register_action("median", lambda image: cv2.medianBlur(image, 5), takes="uint8")
