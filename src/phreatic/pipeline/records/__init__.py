"""What MLflow holds: the store, runs, registered versions and the champion."""
