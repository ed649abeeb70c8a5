from .files import list_images as list_images
from .image_set import ImageSet as ImageSet
from .loading import load_data as load_data
from .parallel import prepare_files as prepare_files
from .preparation import Preparation as Preparation
from .reading import read_image as read_image
from .settings import DataSettings as DataSettings
from .splits import Splits as Splits
