from .files import list_images as list_images
from .reading import read_image as read_image
from .reading import read_images as read_images
