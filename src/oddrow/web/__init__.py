"""The review page's face: requests to a review session, and its state to HTML."""
