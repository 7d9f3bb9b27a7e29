"""Fresh counts about candidate items: the shop's, the shopper's own, their neighbours', and text."""
