"""Keep your own training loop: patch augmentation is an ordinary batch transform, with no env."""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from automl_gym.agents.patch import PatchAugment

torch.manual_seed(0)
digits = load_digits()
images, labels = torch.tensor(digits.images * 15).byte()[:, None], torch.tensor(digits.target)
loader = DataLoader(TensorDataset(images[:1400], labels[:1400]), batch_size=64, shuffle=True)
model = nn.Sequential(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 6 * 6, 10))
optimizer = torch.optim.Adam(model.parameters(), 1e-2)

# The safe policy that `auto` starts from. What it finds on your data is PatchAugment.load("the run's folder").
augment = PatchAugment(classes=10, seed=0)

for _ in range(5):
    for batch in loader:
        augmented, weights = augment(*batch)  # uint8 in and out, so normalise afterwards; labels become weights
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(augmented / 255), weights).backward()
        optimizer.step()

accuracy = (model(images[1400:] / 255).argmax(1) == labels[1400:]).float().mean().item()
print(f"test accuracy {accuracy:.1%}")
