"""UniFGVC: few-shot classification as retrieval, with captions that are guided by references."""
