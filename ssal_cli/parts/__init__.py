"""Small pieces that semi-supervised methods are composed of."""
