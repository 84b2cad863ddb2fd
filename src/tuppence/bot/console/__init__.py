"""What an owner does from their phone: settings, buttons and trials. No model can reach it."""
