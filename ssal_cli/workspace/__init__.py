"""A project's images, features and models, as training, selection and scoring use them."""
