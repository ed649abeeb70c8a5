from .files import list_images as list_images
from .image_set import ImageSet as ImageSet
from .loading import Splits as Splits
from .loading import load_data as load_data
from .reading import read_image as read_image
from .reading import read_images as read_images
