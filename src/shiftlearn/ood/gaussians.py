"""Gaussians with one mean per class and a shared covariance."""

import torch
from torch import Tensor

AMPLE = 5
"""With fewer images than this per feature, the sample covariance is too poor to invert."""


class Gaussians:
    """With few images, the covariance is shrunk as Chen et al. 2010 do (OAS)."""

    def __init__(self, features: Tensor, labels: Tensor) -> None:
        from sklearn.covariance import oas  # Slow to import.

        device, features = features.device, features.cpu().double()
        present, labels = labels.cpu().unique(return_inverse=True)
        means = torch.stack([features[labels == k].mean(0) for k in range(len(present))])
        residuals, (count, width) = features - means[labels], features.shape
        covariance = residuals.T @ residuals / count
        if count < AMPLE * width and residuals.any():
            covariance = torch.from_numpy(oas(residuals.numpy(), assume_centered=True)[0])
        variances, axes = torch.linalg.eigh(covariance)
        whitening = axes / (variances.clamp(min=0) + 1e-6 / count).sqrt()
        self.whitening, self.means = whitening.to(device), (means @ whitening).to(device)

    def distance(self, features: Tensor) -> Tensor:
        """The squared Mahalanobis distance to the nearest mean."""
        return torch.cdist(features.double() @ self.whitening, self.means).amin(1).square()
