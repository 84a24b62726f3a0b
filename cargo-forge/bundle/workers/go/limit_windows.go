package forgeworker

func forbidDescriptors() {}
